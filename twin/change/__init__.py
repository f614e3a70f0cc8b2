"""What a later survey changes in a twin."""
