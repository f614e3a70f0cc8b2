"""The `Twin` and the commands, each told as calls into the layers below."""
