def check_pair(session, lowered):
    session.finish_reading(lowered)
