/** What only Open MQ's client can do, in both its versions. */
package waybill.interop.openmq;
