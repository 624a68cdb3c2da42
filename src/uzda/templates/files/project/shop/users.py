USERS = {"u-1": "Ada Example"}


def get_user(user_id: str) -> str:
    return USERS[user_id]
