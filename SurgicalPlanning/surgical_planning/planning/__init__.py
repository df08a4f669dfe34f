"""Problems, planners, the optimiser and the certificate."""
