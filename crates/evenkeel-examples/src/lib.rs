//! What the example servers share. Each server is a folder under `src/bin`.
