"""Kafka: the hand-over between the stack's services. Its client's errors stop here."""
