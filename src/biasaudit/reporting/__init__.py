"""Figures, HTML and terminal text. They only draw a result."""
