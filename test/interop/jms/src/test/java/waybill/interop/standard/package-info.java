/** What Jakarta Messaging 3.1 promises an application. These tests name no client and no feature of the broker. */
package waybill.interop.standard;
