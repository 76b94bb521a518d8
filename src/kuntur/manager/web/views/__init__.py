"""What each page of the dashboard shows. A view gathers facts, and the template of its name lays them out."""
