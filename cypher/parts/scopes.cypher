// An expression: [label, key property, key type, key prefix] for each label of the catalogue node `e`.
[i IN range(0, size(coalesce(e.labels, [])) - 1) |
  [e.labels[i], e.key_properties[i], e.key_types[i], CASE WHEN e.qualified THEN e.labels[i] + ':' ELSE '' END]]
