broker:
  type: factory
  url: amqp://127.0.0.1:5672
  user: shop
  defaults:
    timeToLive: 1h

orders:
  type: queue
  name: shop.orders

invoices:
  type: queue
  name: shop.invoices
