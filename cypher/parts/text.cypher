// An expression: the text of the key that `given` stands for. Dashboards send whole numbers as floats.
// The mixed list hides the type of `given` from the compiler, which would refuse the branch for nodes.
[node IN [given, '', 0][..1] | CASE
  WHEN node IS :: NODE NOT NULL THEN toString({{> key}})
  WHEN node IS :: FLOAT NOT NULL AND node = toIntegerOrNull(node) THEN toString(toIntegerOrNull(node))
  ELSE toStringOrNull(node)
END][0]
