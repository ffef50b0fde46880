"""Finding users' rewards, features and policies by name, and recording them."""
