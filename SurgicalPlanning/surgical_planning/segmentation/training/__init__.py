"""Making a model from labelled scans."""
