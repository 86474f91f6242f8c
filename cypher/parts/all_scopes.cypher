// An expression: the scopes of all enrichments, each once.
COLLECT {
  MATCH (e:GdxEnrichment)
  WHERE e.format = 1 AND e.labels IS NOT NULL
  UNWIND {{> scopes}} AS scope
  RETURN DISTINCT scope
  ORDER BY scope
}
