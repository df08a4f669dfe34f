"""The CT Segmentation module. Only `panel` needs Qt."""
