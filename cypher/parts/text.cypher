// An expression: the text of the key that `given` stands for. Dashboards send whole numbers as floats.
CASE
  WHEN given IS :: NODE NOT NULL THEN toString([node IN [given] | {{> key}}][0])
  WHEN given IS :: FLOAT NOT NULL AND given = toIntegerOrNull(given) THEN toString(toIntegerOrNull(given))
  ELSE toStringOrNull(given)
END
