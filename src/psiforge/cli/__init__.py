"""The psiforge command."""
