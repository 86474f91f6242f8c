// The nodes just outside a cluster, by their number of relationships with it as the graph is now.
//
// @method cluster
// @param name STRING: The enrichment's name.
// @param cluster INTEGER = 0: The cluster's id; null for all clusters taken as one.
// @param limit INTEGER = 100: The most rows to return; null for all.
// @column node NODE: The outsider.
// @column key ANY: Its key.
// @column ties INTEGER: Its relationships with members, in either direction.
// @column members LIST: The keys of those members.
{{> enrichment}}
{{> cluster}}
WITH chosen, keys, e.types AS types
{{> nodes}}
WITH chosen, types, node AS member, {{> key}} AS member_key
WHERE member.{{_gdx}}
ORDER BY member_key
MATCH (member)-[r]-(node)
WHERE type(r) IN types AND r.gdx_enrichment IS NULL
WITH chosen, node, count(*) AS ties, collect(DISTINCT member_key) AS members
WHERE NOT coalesce(node.{{_gdx}} AND (chosen IS NULL OR chosen IN node.{{_clusters}}), false)
WITH node, ties, members, {{> key}} AS key
WHERE key IS NOT NULL
RETURN {{columns}}
ORDER BY ties DESC, key
LIMIT {{> limit}}
