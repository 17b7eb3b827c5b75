"""The web pages that psiforge ui serves."""
