"""Replays AgentDojo's tasks and attacks through the gateway. docs/injection.md gives the method."""
