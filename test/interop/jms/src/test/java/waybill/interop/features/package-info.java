/** What Waybill adds to the standard, through the JMS API alone. jms/waybill.yaml declares the destinations. */
package waybill.interop.features;
