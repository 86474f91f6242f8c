import pickle

import numpy as np
import scipy.sparse

from graphdb_ext.runtime.aligned import CACHE_LINE, zeros
from graphdb_ext.runtime.shipping import Shipper, unpack


def test_a_large_array_travels_once_with_all_its_views_and_a_new_one_is_sent_anew():
    sent = []

    def send(parcel):
        sent.append(parcel.content.nbytes)
        return pickle.loads(pickle.dumps(parcel))

    shipper, table = Shipper(send), np.random.default_rng(0).random((20_000, 6))
    others = np.asfortranarray(table), np.arange(5), np.full(20_000, "text", object)
    for value in (table, table[::-2, 1:5], table.view(np.uint32)), (table.T, table[:, 2], *others):
        np.testing.assert_equal(unpack(*shipper.pack(value)), value)
    assert sent == [table.nbytes]
    for number in range(3):  # each may get the address of the one before
        matrix = scipy.sparse.eye_array(30_000, format="csr") * number
        assert (unpack(*shipper.pack(matrix)) != matrix).nnz == 0
        del matrix


def test_an_array_keeps_its_place_in_a_cache_line_wherever_the_network_puts_it():
    def send(parcel):
        buffers = []
        packed = pickle.dumps(parcel, 5, buffer_callback=buffers.append)
        return pickle.loads(packed, buffers=[memoryview(bytearray(7) + one.raw())[7:] for one in buffers])

    block = zeros((20_000, 16), np.float32)
    block[:] = np.random.default_rng(0).random(block.shape)
    arrived = unpack(*Shipper(send).pack(block))
    assert arrived.ctypes.data % CACHE_LINE == 0 and (arrived == block).all()
