from shop.users import USERS


def get_user_count() -> int:
    return len(USERS)
