"""The stack without Docker: what docker-compose.yml describes, as processes of this machine."""
