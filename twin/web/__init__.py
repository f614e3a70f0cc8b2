"""The server: the report, a REST API and a SPARQL endpoint."""
