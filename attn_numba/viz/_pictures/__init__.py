"""Pictures of a simulated launch, which `viz` exports."""
