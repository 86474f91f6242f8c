// From `keys`, a list of keys or of their texts, to a row for each `node` that has one of them.
CALL (keys) {
  {{#each UNION}}
  WITH [k IN keys WHERE toString(k) STARTS WITH {{'prefix}} | substring(toString(k), size({{'prefix}}))] AS texts
  WITH CASE {{'key_type}}
    WHEN 'integer' THEN [t IN texts WHERE toString(toIntegerOrNull(t)) = t | toInteger(t)]
    ELSE texts
  END AS wanted
  MATCH (node:{{label}})
  WHERE node.{{key_property}} IN wanted
  RETURN node
  {{/each}}
}
