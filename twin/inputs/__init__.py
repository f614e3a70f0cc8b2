"""What users type or save, other than scans: tables, TOML, designs, options and assets' names."""
