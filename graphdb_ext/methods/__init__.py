"""The methods: a Graph in, a result out."""
