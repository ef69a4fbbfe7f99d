"""What every method stands on: problems, the driver, the certificate and matrix primitives."""
