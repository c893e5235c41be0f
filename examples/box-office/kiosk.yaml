# The kiosk makes every call to the theatre: it sends its messages and polls for replies.
peers:
  theatre: { url: "http://127.0.0.1:4022", collect: true }
routes:
  Inventory: [theatre]
  Settlement: [theatre]
