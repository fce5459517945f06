"""The published methods of the field, on the problems that their scores were published for."""
