// An expression: the scopes that this text was written for.
[{{#each ,}}[{{'label}}, {{'key_property}}, {{'key_type}}, {{'prefix}}]{{/each}}]
