"""The U-Nets and their vote."""
