contracts:
  Restock:
    RequestSeats:
      sentBy: initiator
      schema: { type: object, required: [seats], properties: { seats: { type: integer, minimum: 1 } } }
      replies: [SeatsGranted, SoldOut]
      replyWithin: 30s
      expiresAfter: 10m
    SeatsGranted: { sentBy: target }
    SoldOut: { sentBy: target, format: empty }
  Report:
    Sales: { sentBy: initiator }
queues:
  inventory: { targetGroups: existing }
  nightly:
    activation:
      target: settle
      schedule: { cron: "30 2 * * *", timezone: Europe/London, for: 2h }
services:
  Inventory:
    queue: inventory
    contracts:
      - Restock
      - name: Report
        from: [BoxOffice]
        queue: nightly
  BoxOffice: {} # its queue is named BoxOffice
peers:
  west: { url: https://west.example.com }
routes:
  Payments: [west]
