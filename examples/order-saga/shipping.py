"""Shipping, as a Lambda function with no library: it receives a batch and returns the commit."""


def handler(event, context):
    actions = []
    unhandled = []
    for message in event["messages"]:
        conversation = message["conversation"]
        if message["type"] == "Ship":
            shipped = {
                "type": "Shipped",
                "replyTo": message["sequence"],
                "body": {"tracking": "PY-" + message["body"]["id"]},
            }
            actions.append({"send": {"conversation": conversation, "messages": [shipped]}})
        elif message["type"] in ("parley.End", "parley.Error"):
            actions.append({"end": {"conversation": conversation}})
        else:
            unhandled.append(message["id"])
    return {"actions": actions, "unhandled": unhandled}
