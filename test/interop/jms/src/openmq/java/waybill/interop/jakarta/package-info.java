/** Open MQ's client beside libraries that have no javax.jms form. */
package waybill.interop.jakarta;
