from uzda import Agent


def weather(city: str) -> str:
    """The weather in a city today."""
    return f"It is 18 degrees and sunny in {city}."


agent = Agent(role="Travel helper.", goal="Answer briefly.", tools=[weather], authority={"weather": "analyse"})
print(agent.run_sync("What is the weather in Paris?").output)
