// From `given`, a key or a node, to `node`. Fails if there is none. Of several, it takes the enriched one.
CALL (given) {
  WITH {{> text}} AS text
  CALL (text) {
    WITH [text] AS keys
    {{> nodes}}
    RETURN collect(node) AS found
  }
  WITH text, found, [node IN found WHERE node.{{_gdx}}] AS enriched
  WHERE date('gdx: ' + CASE
    WHEN found = []
      THEN 'No node of `' + $name + '` has the key `' + coalesce(text, 'null') + '`. Write a key like ' +
        {{#each + ' or ' +}}{{'prefix}} + '<' + {{'key_property}} + '>'{{/each}} + '.'
    WHEN size(enriched) > 1
      THEN 'Several nodes of `' + $name + '` have the key `' + text + '`. Make keys unique, and run it again.'
  END) IS NULL
  RETURN coalesce(enriched[0], found[0]) AS node
}
