"""One module a page, each with `page(source, query)`, and the parts that they share."""
