"""`isobit serve`: a model behind the routes of OpenAI's API."""
