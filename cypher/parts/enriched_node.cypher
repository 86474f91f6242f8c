// As `node`, and fails too if the node has no values.
{{> node}}
WITH *
WHERE date('gdx: ' + CASE WHEN node.{{_gdx}} IS NULL
  THEN 'The node `' + toString({{> key}}) + '` has no values in `' + $name + '`. Run it again, with that node in it.'
END) IS NULL
