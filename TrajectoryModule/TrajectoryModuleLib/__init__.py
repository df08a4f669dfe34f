"""Planning on MRML nodes. Only `panel` needs Qt."""
