"""From a CT to whole structures: U-Nets, then shape models (the thesis' chapter 4)."""
