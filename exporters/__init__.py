"""Writers of a twin's files: IFC, RDF, the report, and GIS and CAD formats. None reads a point cloud."""
