// For the procedures that ask the service: the nodes of its $ids that the caller can see, each with its position
// `at`. An element id may have gone to another node since, so `same` tells whether it agrees with its one of $keys.
UNWIND range(0, size($ids) - 1) AS at
MATCH (node)
WHERE elementId(node) = $ids[at]
WITH at, node, {{> key}} AS key
RETURN at, node, key, {{> caption}} AS caption, coalesce(toStringOrNull(key) = toString($keys[at]), false) AS same
