// From `e` to `chosen`, the id in $cluster or null for all, and `keys`, the members by falling score.
WITH e, toInteger($cluster) AS chosen
WHERE date('gdx: ' + CASE WHEN $cluster IS NOT NULL AND NOT coalesce(0 <= chosen < size(e.cluster_sizes), false)
  THEN 'The enrichment `' + e.name + '` has no such cluster. Its ids are 0 to ' + toString(size(e.cluster_sizes) - 1) + '.'
END) IS NULL
WITH e, chosen, reduce(total = 0, count IN e.cluster_sizes[..coalesce(chosen, 0)] | total + count) AS start
WITH e, chosen, coalesce(e.cluster_keys[start..start + e.cluster_sizes[chosen]], e.cluster_keys) AS keys
