# The theatre cannot call the kiosk, so this peer has no url.
peers:
  kiosk-17: {}
routes:
  BoxOffice: [kiosk-17]
