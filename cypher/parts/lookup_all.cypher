// Run before a helper that spans all enrichments, to learn what to write into its template.
WITH {{> all_scopes}} AS scopes
WHERE date(CASE WHEN scopes = [] THEN 'gdx: No enrichment is stored in this database. Write one first.' END) IS NULL
RETURN scopes
