// An expression: the most rows to return.
coalesce(toInteger($limit), 2147483647)
