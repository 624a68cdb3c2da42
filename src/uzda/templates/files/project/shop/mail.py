from shop.users import get_user


def greeting(user_id: str) -> str:
    return f"Dear {get_user(user_id)}, thank you for your order."
