"""From scan files to points that can be looked up by place."""
