// The clusters to which a node belongs, strongest first; no rows if it is in none.
//
// @method cluster
// @param name STRING: The enrichment's name.
// @param node ANY: The node's key, or the node itself.
// @column cluster INTEGER: The cluster's id.
// @column score FLOAT: How firmly the node belongs.
// @column size INTEGER: How many members the cluster has.
// @column conductance FLOAT: The cluster's weighted conductance.
{{> enrichment}}
WITH e, $node AS given
{{> node}}
WITH e, node, CASE WHEN node.{{_gdx}} THEN node.{{_clusters}} ELSE [] END AS clusters
UNWIND range(0, size(clusters) - 1) AS i
WITH e, clusters[i] AS cluster, node.{{_scores}}[i] AS score
WITH cluster, score, e.cluster_sizes[cluster] AS size, e.conductances[cluster] AS conductance
RETURN {{columns}}
ORDER BY score DESC, cluster
