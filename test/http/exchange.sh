set -eu
PARLEY=${PARLEY:-http://127.0.0.1:4022}

curl -s $PARLEY/admin/catalog -d '{"services": {"Shop": {}, "Depot": {"contracts": ["DEFAULT"]}}}'
curl -s $PARLEY/services/Shop/conversations -H 'Idempotency-Key: order-1' \
  -d '{"to": "Depot", "conversation": "order-1", "messages": [{"body": {"item": "lamp"}}]}'

batch=$(curl -s $PARLEY/queues/Depot/receive -d '{"wait": 5}')
commit=$(node -p 'const { lock, messages: [{ conversation }] } = JSON.parse(process.argv[1]);
  JSON.stringify({ lock, actions: [{ send: { conversation, messages: [{ body: "shipped" }] } }] })' "$batch")
curl -s $PARLEY/queues/Depot/commit -d "$commit"

curl -s $PARLEY/services/Shop/conversations/order-1/messages/1   # {"status":"processed"}
curl -s $PARLEY/queues/Shop/receive -d '{"conversation": "order-1", "wait": 5}'
