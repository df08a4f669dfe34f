"""What a case shows in the 3D and slice views."""
