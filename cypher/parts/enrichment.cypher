// Binds `e`, the catalogue node of $name. Fails if it cannot be trusted, or if this text is out of date.
OPTIONAL MATCH (e:GdxEnrichment {name: $name})
WITH e
WHERE date('gdx: ' + CASE
  {{> faults}}
  WHEN e.name <> {{'name}} OR {{> scopes}} <> {{> written_scopes}}
    THEN 'This text was made for another enrichment, or for other labels or keys. Print it again.'
END) IS NULL
