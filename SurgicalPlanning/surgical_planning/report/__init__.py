"""What a plan is written as: data files, curves, tubes and the report page."""
